# When the default branch's tests fail, leaves a checked patch as an artifact.
# Add this job to .gitlab-ci.yml, and copy ../tasks/fix-build.yaml to .agentrun/.
# Set ANTHROPIC_API_KEY as a masked, protected variable whose environment scope is agentrun.
# The image is a placeholder: build kubernetes/Dockerfile, and push it to your registry.
fix-build:
  stage: .post
  image: registry.example.com/agentrun:1
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: on_failure
  environment:
    name: agentrun
    action: prepare
  timeout: 40m
  script:
    - agentrun .agentrun/fix-build.yaml --out agentrun-run
  artifacts:
    when: always
    access: developer
    expire_in: 1 week
    paths: [agentrun-run]
