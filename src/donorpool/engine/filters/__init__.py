"""Finding filter questions: columns with values at which a target was not asked."""
