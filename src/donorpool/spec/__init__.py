"""What a user asks for: the job, its steps and their settings. All of it is frozen."""
