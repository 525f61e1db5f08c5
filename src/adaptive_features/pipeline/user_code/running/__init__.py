"""Run a user's model, theory or figure within a job."""
