"""What the posts job stores: feeds, their posts, and the jobs that filled them."""
