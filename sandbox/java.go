package sandbox

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
)

// Java heeds none of HOME, TMPDIR and HTTPS_PROXY, so it is told of each in its own way.

const mavenRepositoryOption = "-Dmaven.repo.local="

// javaHome is Java's user.home, which comes from the user database. It is a variable for the tests.
var javaHome = func() string {
	if account, err := user.Current(); err == nil && account.HomeDir != "" {
		return account.HomeDir
	}
	return os.Getenv("HOME")
}

// hasFile reports whether a file that matches the pattern is at the top of the project, or one folder down.
func (s *Sandbox) hasFile(top, pattern string) bool {
	for _, dir := range []string{s.cfg.Workspace, top} {
		for _, depth := range []string{"", "*/"} {
			if found, _ := fs.Glob(os.DirFS(dir), depth+pattern); dir != "" && len(found) > 0 {
				return true
			}
		}
	}
	return false
}

// mavenCaches gives Maven a repository that it can add to, and that starts with the user's downloads.
func (s *Sandbox) mavenCaches(top string) variables {
	if !s.hasFile(top, "pom.xml") && fspath.IsDir(mavenRepository()) {
		return nil // not worth the links
	}
	env := variables{}
	repository := mavenRepository()
	if !s.staysInPlace(repository) {
		s.mirror(repository, s.cacheDir("m2/repository"), func(name string) mirroring {
			// Maven rewrites its notes in place, and "mvn install" its snapshots.
			base := path.Base(name)
			isNote := base == "_remote.repositories" || base == "resolver-status.properties" ||
				strings.HasPrefix(base, "maven-metadata") || strings.HasSuffix(base, ".lastUpdated")
			if isNote || strings.HasSuffix(path.Dir(name), "-SNAPSHOT") {
				return copyFile
			}
			return linkUnlessLock(name)
		})
		repository = s.cacheDir("m2/repository")
	}
	if !strings.ContainsAny(repository, " \t\n") { // the mvn script knows no quotes
		env["MAVEN_OPTS"] = mavenRepositoryOption + repository
	}
	env["MAVEN_USER_HOME"] = cmp.Or(os.Getenv("MAVEN_USER_HOME"), filepath.Join(javaHome(), ".m2"))
	if wrapper := filepath.Join(env["MAVEN_USER_HOME"], "wrapper"); !s.staysInPlace(wrapper) {
		s.mirror(wrapper, s.cacheDir("m2/wrapper"), linkDistribution)
		env["MAVEN_USER_HOME"] = s.cacheDir("m2")
	}
	return env
}

// mavenRepository is where Maven keeps its downloads outside the sandbox.
func mavenRepository() string {
	for _, option := range slices.Backward(strings.Fields(os.Getenv("MAVEN_OPTS"))) {
		if dir, ok := strings.CutPrefix(option, mavenRepositoryOption); ok && filepath.IsAbs(dir) {
			return dir
		}
	}
	home := javaHome()
	file, _ := os.ReadFile(filepath.Join(home, ".m2", "settings.xml"))
	var settings struct {
		LocalRepository string `xml:"localRepository"`
	}
	_ = xml.Unmarshal(file, &settings) // Maven itself will complain of a broken file
	dir := strings.ReplaceAll(strings.TrimSpace(settings.LocalRepository), "${user.home}", home)
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(home, ".m2", "repository")
}

func gradleHome() string {
	return cmp.Or(os.Getenv("GRADLE_USER_HOME"), filepath.Join(javaHome(), ".gradle"))
}

// gradleCaches gives Gradle a home that it can write, with the user's settings, distributions and downloads.
func (s *Sandbox) gradleCaches(top string) variables {
	usual, private := gradleHome(), s.cacheDir("gradle")
	if s.staysInPlace(usual) {
		return variables{"GRADLE_USER_HOME": usual}
	}
	env := variables{"GRADLE_USER_HOME": private}
	if fspath.IsDir(filepath.Join(usual, "caches", "modules-2")) {
		env["GRADLE_RO_DEP_CACHE"] = filepath.Join(usual, "caches")
	}
	if fspath.IsDir(usual) && s.hasFile(top, "*.gradle*") {
		s.mirror(filepath.Join(usual, "wrapper"), filepath.Join(private, "wrapper"), linkDistribution)
		s.mirror(filepath.Join(usual, "jdks"), filepath.Join(private, "jdks"), linkUnlessLock)
		s.mirror(usual, private, func(name string) mirroring {
			if name == "gradle.properties" || strings.HasPrefix(name, "init.") {
				return linkWhole
			}
			return leaveOut
		})
	}
	return env
}

// linkDistribution mirrors a wrapper's folder, which holds dists/VERSION/HASH/ and takes a lock in there.
func linkDistribution(name string) mirroring {
	how := linkUnlessLock(name)
	if how == linkFiles && strings.Count(name, "/") == 3 {
		return linkWhole
	}
	return how
}

// showProxyToJava adds the proxy to the net.properties of each installed Java. Unlike
// JAVA_TOOL_OPTIONS, that makes no JVM print a line that a test may not expect.
func (s *Sandbox) showProxyToJava(j *job, address string) error {
	for _, file := range javaNetProperties() {
		content, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		content = fmt.Appendf(content, "\n%s\n", strings.Join(javaProxyProperties(address), "\n"))
		j.view.substitutes[file], err = s.sharedFile(content)
		if err != nil {
			return err
		}
	}
	return nil
}

func javaNetProperties() []string {
	homes := []string{os.Getenv("JAVA_HOME")}
	if program, err := exec.LookPath("java"); err == nil {
		homes = append(homes, filepath.Dir(filepath.Dir(resolve(program))))
	}
	for _, folder := range []string{"/usr/lib/jvm", filepath.Join(gradleHome(), "jdks")} {
		for _, name := range fspath.Names(folder) {
			homes = append(homes, filepath.Join(folder, name))
		}
	}
	var files []string
	for _, home := range homes {
		for _, folder := range []string{"conf", "lib", "jre/lib"} { // the last two are Java 8's
			files = append(files, filepath.Join(home, folder, "net.properties"))
		}
	}
	return existing(files...)
}

func javaProxyProperties(address string) []string {
	host, port, _ := net.SplitHostPort(address)
	return []string{
		"http.proxyHost=" + host, "http.proxyPort=" + port, "https.proxyHost=" + host, "https.proxyPort=" + port,
	}
}

// addJavaProperties sets system properties for every JVM, which says so on its stderr.
func (env variables) addJavaProperties(properties ...string) {
	for _, property := range properties {
		if strings.ContainsAny(property, " \t'") {
			property = `"` + property + `"`
		}
		env.prependOption("JAVA_TOOL_OPTIONS", "-D"+property)
	}
}

// prependOption adds an option to a variable that holds several, where the later ones win.
func (env variables) prependOption(name, option string) {
	env[name] = strings.TrimSpace(option + " " + env[name])
}
