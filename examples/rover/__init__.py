"""A rover that follows the terrain it was taught."""
