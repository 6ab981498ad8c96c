"""The taught route: how it is stored, searched, grown, smoothed and closed."""
