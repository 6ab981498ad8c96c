"""The sub-areas: a soft model tree, how it is grown, and how its leaves keep up with new samples."""
