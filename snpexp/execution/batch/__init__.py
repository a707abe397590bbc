"""Batch queues: the cluster file, job scripts, and the jobs that compute a study."""
