"""Playwright drives only its own build of Firefox reliably, so the system's is driven by Selenium."""

import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from page_tests.fixtures import HOSTILE

_PLAYED = "return document.querySelector('#screen video:not(.unseen)')?.currentTime"


class TestFirefox:
    @pytest.fixture
    def firefox(self):
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        geckodriver = shutil.which("geckodriver")
        if not (program and geckodriver):
            pytest.skip("needs Firefox and geckodriver on PATH")
        options = webdriver.FirefoxOptions()
        options.binary_location = program
        options.add_argument("-headless")
        with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
            yield driver

    def test_search_filter_play_and_back(self, firefox, site):
        until = WebDriverWait(firefox, 60, 0.1, [StaleElementReferenceException]).until

        def find(selector):
            return firefox.find_element(By.CSS_SELECTOR, selector)

        def press(*keys):
            webdriver.ActionChains(firefox).send_keys(*keys).perform()

        firefox.get(site.url)
        until(lambda _: find("#search.idle").is_displayed())
        press("a rocket", Keys.ENTER)
        until(lambda _: find(".hit .name").text == HOSTILE)
        press(Keys.ARROW_DOWN, Keys.ENTER)
        until(lambda _: (firefox.execute_script(_PLAYED) or 0) > 3.3)
        firefox.back()
        until(lambda _: not find("#player").is_displayed())
        press("/", "an astronaut", Keys.ENTER)
        until(lambda _: find(".hit .name").text == "prores.mov")
        press(Keys.ARROW_DOWN, Keys.ENTER)
        until(lambda _: (firefox.execute_script(_PLAYED) or 0) > 0.3)
        press(Keys.ESCAPE)
        find("#toggle-filters").click()
        firefox.execute_script("arguments[0].focus()", find("[name=since]"))
        press("06302999")
        until(lambda _: find("#verdict").text == "No video is within these filters.")
        assert firefox.current_url == f"{site.origin}/?q=an+astronaut&since=2999-06-30"
