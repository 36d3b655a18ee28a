package repo

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/testenv"
)

func TestFindReachesSubmodulesPastItsLimit(t *testing.T) {
	deep := strings.Repeat("d/", maxFolders+1) + "sub"
	dir := testenv.Dir(t, map[string]string{
		".git/HEAD": "", ".git/modules/sub/HEAD": "", "near/.git/HEAD": "", "node_modules/x/.git/HEAD": "",
		".gitmodules": "[submodule \"sub\"]\r\n\tpath = " + deep + "\r\n[submodule \"loop\"]\npath = .\n",
	})
	testenv.WriteFiles(t, dir, map[string]string{deep + "/.git": "gitdir: " + dir + "/.git/modules/sub\n"})
	want := []string{dir + "/.git", dir + "/.git/modules/sub", dir + "/" + deep + "/.git", dir + "/near/.git"}
	if got := Find(dir); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWithholdLastsUntilTheLastCallerAndKeepsOtherEdits(t *testing.T) {
	const config = "[http] extraHeader = TOKEN\r\n[remote \"a\"]\n\turl = https://me:TOKEN@git.invalid/a\n[remote \"b\"]\n\turl = git@git.invalid:b\n"
	dir := testenv.Dir(t, map[string]string{"config": config})
	read := func() string {
		data, _ := os.ReadFile(dir + "/config")
		return string(data)
	}
	_, first, errFirst := Withhold(dir + "/config")
	_, second, errSecond := Withhold(dir + "/config")
	if errFirst != nil || errSecond != nil || first() != nil || strings.Contains(read(), "TOKEN") {
		t.Fatal(errFirst, errSecond, read())
	}
	if got := fmt.Sprint(TokenFiles([]string{dir})); got != "["+dir+"/config]" {
		t.Errorf("another sandbox finds %s", got)
	}
	if got := testenv.Git(t, dir, "config", "--file", "config", "remote.a.url"); got != "https://git.invalid/a" {
		t.Errorf("git reads %q", got)
	}
	testenv.Git(t, dir, "config", "--file", "config", "user.name", "added")
	if err := second(); err != nil || read() != config+"[user]\n\tname = added\n" {
		t.Errorf("got %q, %v", read(), err)
	}
}

func TestTokensAreFoundWhereverGitReadsThem(t *testing.T) {
	const header = "[http \"https://extraheader.invalid/\"] extraHeader = TOKEN\n"
	dir := testenv.Dir(t, map[string]string{
		"config": "[include] path = a\n\tpath = b # a comment\n", "a": header, "b": header,
	})
	if got := testenv.Git(t, dir, "config", "--file", "config", "--includes", "--list"); strings.Count(got, "TOKEN") != 2 {
		t.Fatalf("git reads %q", got)
	}
	if got, want := TokenFiles([]string{dir}), []string{dir + "/a", dir + "/b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
