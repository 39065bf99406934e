"""Reading and checking a profile. Start reading at `profile.load_profile`."""
