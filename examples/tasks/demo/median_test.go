package demo

import "testing"

func TestMedianOfOne(t *testing.T) { check(t, []float64{7}, 7) }

func TestMedianOfOddLength(t *testing.T) { check(t, []float64{9, 1, 5}, 5) }

func TestMedianOfEvenLength(t *testing.T) {
	check(t, []float64{4, 1, 3, 2}, 2.5)
}

func check(t *testing.T, values []float64, want float64) {
	t.Helper()
	if got := Median(values); got != want {
		t.Errorf("Median(%v) = %v, want %v", values, got, want)
	}
}
