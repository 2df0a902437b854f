package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileSize = 1 << 20
	maxKeySize  = 100
	shape       = "write one setting a line, like `retention: 72h`, with ordinary spaces and no tabs or backticks"
)

func readFile(path string) ([]given, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s has over 1 MiB, so it is no settings file", path)
	}
	return parseFile(path, content)
}

// parseFile keeps every value as text, so that it means what it would as a flag.
func parseFile(path string, content []byte) (all []given, err error) {
	seen := map[string]string{}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w; %s", path, err, shape)
		}
		if all, err = appendMapping(all, seen, path, document.Content[0]); err != nil {
			return nil, err
		}
	}
}

func appendMapping(all []given, seen map[string]string, path string, mapping *yaml.Node) ([]given, error) {
	if isNull(mapping) {
		return all, nil
	}
	if mapping.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:%d: %s; `apogee import` converts a broker.conf", path, mapping.Line, shape)
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		g := given{key: key.Value[:min(len(key.Value), maxKeySize)], origin: fmt.Sprintf("%s:%d", path, key.Line)}
		if first, again := seen[plain(g.key)]; again {
			return nil, fmt.Errorf("%s: %q is set at %s too; keep one", g.origin, g.key, first)
		}
		seen[plain(g.key)] = g.origin
		items := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			items = value.Content
		}
		for _, item := range items {
			if item.Kind != yaml.ScalarNode {
				return nil, fmt.Errorf("%s: %q takes a value or a list of values, and settings have no sections; %s", g.origin, g.key, shape)
			}
			if text := strings.TrimSpace(item.Value); text != "" && !isNull(item) {
				g.values = append(g.values, text)
			}
		}
		all = append(all, g)
	}
	return all, nil
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
