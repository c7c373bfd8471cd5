"""The fast solver's methods for sets without a description."""
