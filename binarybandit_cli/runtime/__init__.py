"""What any computation needs: compiling, threads, memory, files, and users' functions."""
