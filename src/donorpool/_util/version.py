"""The version of donorpool. It is raised whenever a seed's donors change."""

__version__ = "0.2.0"
