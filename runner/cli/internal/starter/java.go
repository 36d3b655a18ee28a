package starter

import "regexp"

func java(name, output string) toolchain {
	return toolchain{
		Name: name,
		// A package may have the name of the build's folder.
		Ignore:  []string{output, "!**/src/**/" + output},
		Sources: []string{"**/src/main/", "*.java", "*.kt"},
		Tests:   []string{"**/src/test/", "**/src/testFixtures/", "/test/"},
	}
}

func (p project) maven() toolchain {
	mvn := "mvn -B"
	if p.has("mvnw") {
		mvn = "./mvnw -B"
	}
	// Apache's projects audit every file's licence header, and the task file has none.
	pom, _ := p.read("pom.xml") // Maven itself will say what is wrong with it.
	if regexp.MustCompile(`apache-rat|<parent>\s*<groupId>org\.apache`).Match(pom) {
		mvn += " -Drat.skip"
	}
	t := java("Maven", "target/")
	// Surefire downloads its JUnit or TestNG runner only once it has found a test class, so
	// dependency:go-offline misses it. This finds classes even in code that doesn't compile, and runs none.
	t.Install = []string{mvn + " -q test -Dmaven.compiler.failOnError=false '-Dtest=*Test#none'" +
		" -Dmaven.test.failure.ignore -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false" +
		" -DdependenciesToScan=junit:junit,org.junit.jupiter:junit-jupiter-api,org.testng:testng"}
	t.Test = mvn + " -q --offline --fail-at-end test"
	t.Report = "**/target/surefire-reports/TEST-*.xml"
	t.Advice = "Run the tests with `" + mvn + " -q --offline test`."
	t.Config = []string{"Makefile", ".mvn/", "mvnw", "checkstyle*.xml"}
	t.Manifests = []string{"pom.xml"}
	t.Upgrade = mvn + " versions:update-properties versions:use-latest-releases" +
		` -DallowMajorUpdates=false -DgenerateBackupPoms=false` +
		` '-Dmaven.version.ignore=(?i).*[.-](alpha|beta|rc|m|cr)[.-]?\d*'`
	return t
}

// fetchAll gives every project a task that downloads all its dependencies. No task of Gradle's own does
// that for code that doesn't compile.
const fetchAll = `allprojects { tasks.register("fetchAll") { doLast { ` +
	`configurations.findAll { it.canBeResolved }.each { it.incoming.artifactView { lenient(true) }.files.files } } } }`

func (p project) gradle() toolchain {
	gradle := "gradle --no-daemon"
	if p.has("gradlew") {
		gradle = "./gradlew --no-daemon"
	}
	t := java("Gradle", "build/")
	t.Ignore = append(t.Ignore, ".gradle/", ".kotlin/")
	t.Install = []string{`script="$(mktemp -d)/fetch.gradle" && echo '` + fetchAll + `' >"$script" && ` +
		gradle + ` -q -Dorg.gradle.configuration-cache=false -I "$script" fetchAll`}
	t.Test = gradle + " --offline --continue test"
	t.Report = "**/build/test-results/test/TEST-*.xml"
	t.Advice = "Run the tests with `" + gradle + " --offline test`."
	t.Config = []string{"Makefile", "/buildSrc/", "/build-logic/", "gradlew", "checkstyle*.xml"}
	t.Manifests = []string{"*.gradle", "*.gradle.kts", "*.versions.toml", "gradle.properties", "*gradle.lockfile"}
	// Gradle can raise only the ranges that a lock file pins.
	if p.has("gradle.lockfile") {
		t.Upgrade = gradle + " -q dependencies --write-locks"
	}
	return t
}
