"""The built-in benchmarks, each written once against a back end. They run in workers."""
