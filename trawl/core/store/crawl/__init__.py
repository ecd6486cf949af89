"""What a site crawl stores: its frontier, its tasks, its politeness limits and its ranks."""
