"""Plain values: URLs, targets, names and cookies. They open no connection, and import nothing else of Trawl."""
