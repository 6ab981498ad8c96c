"""The tol method."""
