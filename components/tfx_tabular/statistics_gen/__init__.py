"""TabularStatisticsGen: the standard ExampleStatistics artifact, from statistics that merge."""
