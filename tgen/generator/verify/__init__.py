"""`tgen verify`: checking a profile on the user's own machine."""
