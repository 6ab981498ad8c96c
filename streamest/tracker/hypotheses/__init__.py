"""Multiple-hypothesis map matching: a Gaussian-sum filter over the place on the route."""
