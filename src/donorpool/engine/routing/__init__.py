"""Routing: filter questions, and the follow-ups that are asked only after some of their answers.

A filter that is missing usually takes its follow-ups with it. Their blanks then say nothing about the filter,
and their imputed values would only repeat its last draw. So the filter is drawn without them, and they are
drawn right after it, which is a blocked Gibbs step (Liu, Wong and Kong, 1994). A reported follow-up does show
which branch was taken, and restricts the filter's donors.

`detection` finds the routes, `planning` orders the steps by them, and `branches` restricts the donors.
"""
