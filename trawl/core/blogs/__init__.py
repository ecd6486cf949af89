"""What the commands, workers and exports share about blogs: ids, URL filters and the Wayback Machine."""
