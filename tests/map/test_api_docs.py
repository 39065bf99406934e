import pytest
from tgen_api.map.libraries import library

from tests.support import need_module, unavailable

pytestmark = pytest.mark.thorough

expect = need_module("playwright.sync_api").expect


def test_the_api_docs_work_with_no_internet(browser, server):
    if not library("swagger-ui-dist").is_bundled:
        unavailable("Swagger UI (install tgen again, with npm on the PATH)")
    page, outside = browser.new_page(), []

    def only_the_server(route):
        if route.request.url.startswith(f"{server.url}/"):
            return route.continue_()
        outside.append(route.request.url)
        return route.abort()

    page.route("**/*", only_the_server)
    page.goto(f"{server.url}/docs")
    page.get_by_text("/healthz").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"engine"')
    assert outside == []
    page.close()
