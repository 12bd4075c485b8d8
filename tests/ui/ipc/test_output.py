def test_the_signed_url_of_a_log_stays_out_of_the_daemons_output(project, github):
    project.git("switch", "--quiet", "--create", "fix")
    github.finished(github.push({"ci.sh": "false"}))
    terms = ("--attempts", "1", "--deadline", "1h", "--github", github.name)
    project.treadle("repair", "enable", *terms, "--agent-command", "agent")
    project.wait_until(project.prompts)

    assert github.downloads[0].request.query["sig"] not in project.daemon_output()
