package sandbox

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestToolchainMaven(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.Program(t, "mvn")
	const model = "<project><modelVersion>4.0.0</modelVersion>"
	const parent = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>"
	home := os.Getenv("HOME")
	testenv.WriteFiles(t, home, map[string]string{
		".m2/repository/g/parent/1/parent-1.pom": model + parent + "<packaging>pom</packaging></project>",
	})
	files := map[string]string{"pom.xml": model + "<parent>" + parent + "</parent><artifactId>a</artifactId></project>"}
	project(t, files, "true", func(f fixture) {
		f.passes(Command{Script: "mvn -o -B -q validate", Env: []string{"MAVEN_OPTS=-XX:TieredStopAtLevel=1"}})
		f.ok(`touch "${MAVEN_OPTS#*=}/g/parent/1/parent-1.jar"`)
		equal(f.t, "the user's repository grew", exists(home+"/.m2/repository/g/parent/1/parent-1.jar"), false)
	})
}

func TestGradleGetsAHomeLikeTheUsers(t *testing.T) {
	t.Parallel()
	const distribution = "wrapper/dists/gradle-9-bin/hash/"
	usual := filepath.Join(os.Getenv("HOME"), ".gradle")
	testenv.WriteFiles(t, usual, map[string]string{
		"gradle.properties": "a=1\n", "caches/modules-2/files": "", "daemon/log": "",
		distribution + "gradle-9/lib": "jar\n", distribution + "gradle-9-bin.zip.lck": "",
	})
	project(t, map[string]string{"app/build.gradle.kts": ""}, "true", func(f fixture) {
		got := f.ok(`cd "$GRADLE_USER_HOME" && echo $GRADLE_RO_DEP_CACHE * && cat gradle.properties &&
			cd ` + distribution + ` && cat gradle-9/lib && echo > gradle-9-bin.zip.lck`)
		equal(f.t, "the home", got, usual+"/caches gradle.properties wrapper\na=1\njar\n")
	})
}

func TestJavaUsesTheProxyAndTheTempFolder(t *testing.T) {
	confining(t, func(t *testing.T, backend string) {
		testenv.Program(t, "javac")
		if backend == nameSeatbelt {
			t.Skip("macOS has no 127.0.0.2")
		}
		l := listen(t, "tcp", "127.0.0.2:0")
		go func() {
			_ = http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }))
		}()
		workspace := testenv.Dir(t, map[string]string{"Get.java": `class Get { public static void main(String[] a) throws Exception {
			java.io.File.createTempFile("get", null);
			java.net.URI uri = java.net.URI.create(a[0]);
			System.out.println(java.net.ProxySelector.getDefault().select(uri).get(0).type());
			uri.toURL().openStream().transferTo(System.out); } }`})
		out := setUp(t, Config{Backend: backend, Workspace: workspace}).passes(Command{
			Script:  "java -XX:TieredStopAtLevel=1 -Dhttp.nonProxyHosts= Get.java http://" + l.Addr().String(),
			Network: Network{Hosts: []string{l.Addr().String()}},
		})
		if backend != nameBubblewrap {
			_, out, _ = strings.Cut(out, "\n") // Picked up JAVA_TOOL_OPTIONS
		}
		equal(t, "the output", out, "HTTP\nserved")
	})
}
