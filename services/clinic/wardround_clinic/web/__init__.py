"""The pages, rendered on the server, and the REST route for devices."""
