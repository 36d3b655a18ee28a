# Releases the commit that it is started on. The tag goes on one more commit, which no branch holds.
# That adds .github/release.txt: the archives' hashes, against which action.yml checks its download.
name: Release

on:
  workflow_dispatch:
    inputs:
      version:
        description: The new tag, such as v1.2.3. The tag v1 then moves to it, unless it has a suffix such as -rc1.
        required: true

permissions: {}

concurrency: release

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          cache: false # a release takes nothing that another job has stored
      - name: Name the source, and the version
        id: source
        env:
          VERSION: ${{ inputs.version }}
        run: |
          [[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]] || { echo "::error::the version must be like v1.2.3"; exit 2; }
          # As action.yml names it, and before anything is written.
          source=$(find . -name .git -prune -o -type f ! -path ./.github/release.txt -exec sha256sum {} + | LC_ALL=C sort | sha256sum)
          echo "source=${source:0:20}" >>"$GITHUB_OUTPUT"
          git tag "$VERSION"
      - name: Run the demo task
        run: go run . examples/tasks/demo.yaml
      - uses: goreleaser/goreleaser-action@v7
        with:
          version: "~> v2"
          args: release --clean --skip=publish
      - name: Pin the archives, and publish them
        env:
          GH_TOKEN: ${{ github.token }}
          SOURCE: ${{ steps.source.outputs.source }}
          VERSION: ${{ inputs.version }}
        run: |
          {
            echo "source $SOURCE"
            echo "url $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$VERSION"
            cat dist/checksums.txt
          } >.github/release.txt
          git add .github/release.txt
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit -qm "Pin the archives of $VERSION"
          gh auth setup-git
          git push origin "HEAD:refs/tags/$VERSION"
          if [[ $VERSION == *-* ]]; then
            gh release create "$VERSION" --verify-tag --generate-notes --prerelease dist/*.tar.gz dist/checksums.txt
          else
            gh release create "$VERSION" --verify-tag --generate-notes dist/*.tar.gz dist/checksums.txt
            git push --force origin "HEAD:refs/tags/${VERSION%%.*}"
          fi
