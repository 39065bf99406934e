"""The keys of a profile, one module for each part. Start reading at `spec.Spec`."""
