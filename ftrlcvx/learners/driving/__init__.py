"""Running a method's rounds, plainly or compiled."""
