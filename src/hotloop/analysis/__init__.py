"""What can be proved about a nest: its instances, dependences and preconditions."""
