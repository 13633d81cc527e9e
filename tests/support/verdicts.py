def top(verdict):
    return next(((cause.id, cause.confidence) for cause in verdict.causes), None)
