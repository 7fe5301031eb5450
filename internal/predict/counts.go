package predict

import "math"

// likely is the range that holds a count in 95% of runs.
type likely struct{ least, most int }

// likelyOf finds the range from the logarithm of each count's probability.
func likelyOf(logChance func(k float64) float64) likely {
	var found likely
	for below := 0.0; ; found.most++ {
		if below < 0.025 {
			found.least = found.most
		}
		if below += math.Exp(logChance(float64(found.most))); !(below < 0.975) {
			return found
		}
	}
}

func logChoose(n, k float64) float64 {
	logFactorial := func(x float64) float64 {
		value, _ := math.Lgamma(x + 1)
		return value
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// connections counts those that the clients keep, over all nodes.
func (s scene) connections() int { return s.clients.Kept() * s.Nodes }

// picksAtRandom reports whether each kept connection lands on the target by an even chance of its own.
func (s scene) picksAtRandom() bool {
	return s.Dataplane != "ipvs" && s.clients.OnTarget == 0 && s.replicas > 1
}

// onTarget is how many kept connections are on one replica: a binomial count.
func (s scene) onTarget() likely {
	n, p := float64(s.connections()), 1/float64(s.replicas)
	return likelyOf(func(k float64) float64 { return logChoose(n, k) + k*math.Log(p) + (n-k)*math.Log(1-p) })
}

// wrongPicks is how often the connections land on one replica before each has
// found another: a negative binomial count.
func (s scene) wrongPicks() likely {
	n, p := float64(s.connections()), 1/float64(s.replicas)
	return likelyOf(func(k float64) float64 { return logChoose(k+n-1, k) + k*math.Log(p) + n*math.Log(1-p) })
}
