"""Submission, verification, ranking and publication of leaderboard entries."""
