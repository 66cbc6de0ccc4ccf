"""What runs in the pods of the Helm charts, beyond the commands that run anywhere."""
