"""Celery tasks and the job store."""
