"""Running a profile's steps in the guest. Start reading at `runner.Runner`."""
