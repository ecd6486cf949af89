"""The pages of the blogs and their posts, which belong to no one run."""
