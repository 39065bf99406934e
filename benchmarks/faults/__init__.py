"""Breaks a real server and real pre-generations in each way that an operator may meet."""
