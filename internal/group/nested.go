package group

func put[A, B comparable, V any](m *map[A]map[B]V, a A, b B, value V) {
	if *m == nil {
		*m = map[A]map[B]V{}
	}
	if (*m)[a] == nil {
		(*m)[a] = map[B]V{}
	}
	(*m)[a][b] = value
}

func remove[A, B comparable, V any](m map[A]map[B]V, a A, b B) {
	if delete(m[a], b); len(m[a]) == 0 {
		delete(m, a)
	}
}
