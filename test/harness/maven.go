package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const buildClasspathGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"

// Classpath returns the Java classpath of Maven artifacts, each given as
// group:artifact:version, with all that they depend on. Only the first call
// on a machine runs mvn.
func Classpath(ctx context.Context, artifacts ...string) (string, error) {
	pom, err := pomOf(artifacts)
	if err != nil {
		return "", err
	}
	dir, err := cacheDir("maven", pom)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "classpath")
	if classpath, err := readClasspath(path); err == nil {
		return classpath, nil
	}
	err = replaceFile(path, func(draft string) error {
		project := filepath.Dir(draft)
		if err := os.WriteFile(filepath.Join(project, "pom.xml"), []byte(pom), 0o600); err != nil {
			return err
		}
		_, err := run(ctx, project, "mvn", "--batch-mode", "--quiet", buildClasspathGoal, "-Dmdep.outputFile="+draft)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("resolve %v: %w", artifacts, err)
	}
	return readClasspath(path)
}

// readClasspath fails if a jar has left the local Maven repository.
func readClasspath(path string) (string, error) {
	classpath, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for _, jar := range filepath.SplitList(string(classpath)) {
		if _, err := os.Stat(jar); err != nil {
			return "", err
		}
	}
	return string(classpath), nil
}

func pomOf(artifacts []string) (string, error) {
	var dependencies strings.Builder
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		if len(parts) != 3 {
			return "", fmt.Errorf("artifact %q is not group:artifact:version", artifact)
		}
		fmt.Fprintf(&dependencies,
			"<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			parts[0], parts[1], parts[2])
	}
	return `<project><modelVersion>4.0.0</modelVersion>
<groupId>apogee</groupId><artifactId>classpath</artifactId><version>0</version>
<dependencies>
` + dependencies.String() + "</dependencies></project>\n", nil
}
