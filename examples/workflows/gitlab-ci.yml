# When the default branch's pipeline fails, proposes a fix as a merge request.
# Add these jobs to .gitlab-ci.yml, and copy ../tasks/fix-build.yaml to .agentrun/.
# Set two masked, protected variables, each with an environment scope, so that no job has both:
#   ANTHROPIC_API_KEY in agentrun
#   GITLAB_TOKEN in agentrun-publish: a project access token with the scope api and the Developer role
# The image is a placeholder: build kubernetes/Dockerfile, and push it to your registry.

# The model works here, with no token that can write.
fix-build:
  stage: .post
  image: registry.example.com/agentrun:1
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: on_failure
  environment: {name: agentrun, action: prepare}
  timeout: 40m
  script:
    - agentrun .agentrun/fix-build.yaml --out agentrun-run
  artifacts:
    when: always
    access: developer
    expire_in: 1 week
    paths: [agentrun-run]

# This job can write. It has no model and no key, and runs nothing from the run.
publish-fix:
  stage: .post
  image: registry.example.com/agentrun:1
  needs: [fix-build]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: {name: agentrun-publish, action: prepare}
  resource_group: agentrun-publish
  timeout: 15m
  variables: {GIT_STRATEGY: none}
  script:
    # GitLab unpacks the first job's artifact over the project's folder, so the task comes from a clone elsewhere.
    - cd "$(mktemp -d)"
    - git clone --quiet --depth 1 "$CI_REPOSITORY_URL" .
    - agentrun publish "$CI_PROJECT_DIR/agentrun-run" --task .agentrun/fix-build.yaml
