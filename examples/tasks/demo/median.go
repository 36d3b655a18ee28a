// Package demo is the code that the demo task repairs.
package demo

import "slices"

// Median returns the middle value of a list that is not empty.
// A list of even length has two, and the median is their mean.
func Median(values []float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	middle := len(sorted) / 2
	return sorted[middle]
}
