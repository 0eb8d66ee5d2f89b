"""The web service behind `sampan serve`."""
