"""The backward recursion: kernels apart from their scheduling."""
