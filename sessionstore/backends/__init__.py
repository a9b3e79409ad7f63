"""One module a backend: its driver and its public class."""
