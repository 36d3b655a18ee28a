// Package xslices has the few operations on slices that many packages need, and that package slices lacks.
package xslices

import (
	"cmp"
	"slices"
)

// Map returns what convert makes of each item. It returns nil if there are none.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := slices.Grow([]To(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// SortedSet returns a sorted copy of the items, with each once.
func SortedSet[T cmp.Ordered](items []T) []T {
	sorted := slices.Clone(items)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

// AppendNew appends the items that the list does not hold yet.
func AppendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
