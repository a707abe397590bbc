"""Running a study: its tasks, the clusters that compute them, and the loop that feeds them."""
