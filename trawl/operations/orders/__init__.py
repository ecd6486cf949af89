"""What a user can order of each built-in job, how that becomes a plan, and what is said when its run is done."""
