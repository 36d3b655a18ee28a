package score

import "math"

// wilson returns Wilson's 95% score interval for a share that was seen in a sample of that size.
func wilson(share float64, size int) [2]float64 {
	const z = 1.959963984540054
	n := float64(size)
	centre := share + z*z/(2*n)
	margin := z * math.Sqrt(share*(1-share)/n+z*z/(4*n*n))
	scale := 1 + z*z/n
	// Rounding must not put a share of 0 or 1 outside its own interval.
	return [2]float64{max(0, min(share, (centre-margin)/scale)), min(1, max(share, (centre+margin)/scale))}
}

// signTest returns the exact chance that a fair coin splits wins+losses tosses at least as unevenly, either way.
func signTest(wins, losses int) float64 {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	n, tail := wins+losses, 0.0
	for k := range min(wins, losses) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(1, 2*tail)
}
