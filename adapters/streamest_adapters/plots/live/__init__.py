"""`streamest watch`: what a guest at the broker hears, as a page."""
