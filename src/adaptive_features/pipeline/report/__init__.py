"""What a results folder holds, for a reader: its status, plain names and report."""
