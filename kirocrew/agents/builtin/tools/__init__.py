"""What the model can do, and the approval that comes first."""
