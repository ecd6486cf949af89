"""What the front door, the workers and the exports agree on about blogs: ids, and which URLs belong."""
