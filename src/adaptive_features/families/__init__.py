"""What related models have in common: truths, losses and flows."""
